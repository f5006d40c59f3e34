#!/usr/bin/env node
// Nothing is imported before the version check, so that an old Node gets as far as the message.
const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
if (major < 22 || (major === 22 && minor < 13)) {
  console.error(
    `Turnwise needs Node 22.13 or later, and this is Node ${process.versions.node}. Get one from https://nodejs.org.`,
  );
  process.exitCode = 1;
} else {
  import("./index.ts").then(({ main }) => main(process.argv.slice(2)));
}

export {};
