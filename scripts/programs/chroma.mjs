// Chroma's own npm package holds its server.
import { installFromNpm } from "./support/npm.mjs";

installFromNpm({ name: "chroma", dependencies: { chromadb: "3.5.0" } });
