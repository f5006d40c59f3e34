const PIECES_PER_JOIN = 256;

/** Text that arrives in small pieces. With `+=` alone, each piece would stay an object many times its own size. */
export class GrowingText {
  #joined: string;
  #pieces: string[] = [];

  constructor(start = "") {
    this.#joined = start;
  }

  add(piece: string): void {
    if (this.#pieces.push(piece) === PIECES_PER_JOIN) this.toString();
  }

  toString(): string {
    this.#joined += this.#pieces.join("");
    this.#pieces = [];
    return this.#joined;
  }
}
