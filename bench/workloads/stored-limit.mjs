// The limit, and the least that storing can add: a new SQLite file with one table, and a commit for each piece of text.
import { connect as connectBare } from "./limit.mjs";

export function connect(options) {
  const database = new (process.getBuiltinModule("node:sqlite").DatabaseSync)(options.database);
  database.exec("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL; CREATE TABLE events (text TEXT)");
  const insert = database.prepare("INSERT INTO events VALUES (?)");
  const client = connectBare(options);
  return {
    send(prompt, onText) {
      insert.run(prompt);
      return client.send(prompt, (text) => {
        insert.run(text);
        onText(text);
      });
    },
    close: () => database.close(),
  };
}
