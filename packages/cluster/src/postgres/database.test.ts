import { expect, test } from "vitest";
import { Database } from "./database.ts";

const password = () => "from a function";

test.each([
  ["me@db/app?sslmode=verify-full", { ssl: { ca: "CA" } }, { ssl: { ca: "CA" }, host: "db", database: "app" }],
  ["me@db/app?sslmode=no-verify", { ssl: { cert: "C" } }, { ssl: { cert: "C", rejectUnauthorized: false } }],
  ["me@db/app", { password }, { password, user: "me" }],
  ["me:word@db:6000/app", { password: undefined }, { password: "word", port: 6000 }],
])("%s keeps the pool's options", async (url, pool, expected) => {
  expect(await new Database(`postgres://${url}`, { pool }).newClient()).toMatchObject(expected);
});
