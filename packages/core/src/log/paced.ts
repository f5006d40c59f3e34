export { eachPaced } from "../pace.ts";
