// Runs turns. On SIGTERM it finishes the steps in progress and leaves the rest to the other workers.
import { temporalWorker } from "@turnwise/cluster/temporal";
import { app, store, temporal } from "./app.ts";

const worker = await temporalWorker({ ...temporal, app, store });
console.log(`worker ${process.pid} is ready`);
await worker.stopped;
await app.close();
