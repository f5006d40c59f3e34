// Runs each public call at a size and at ten times it, where what grows is no concern of the call.
// Arguments narrow the run to the rows whose "axis: call, store" contains them all.
import { axes } from "./sweep/axes.ts";
import { sweep } from "./sweep/measure.ts";

await sweep(axes);
