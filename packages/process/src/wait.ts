/** Waits for the promise, however it settles, but for no longer than `limitMs`. Gives whether it settled. */
export async function settlesWithin(work: Promise<unknown>, limitMs: number): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  const timer = setTimeout(resolve, limitMs, false);
  const settled = (): void => resolve(true);
  work.then(settled, settled);
  return promise.finally(() => clearTimeout(timer));
}
