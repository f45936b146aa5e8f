// V8 reserves addresses at random hints, many GiB for each WebAssembly memory.
const { Worker, isMainThread, parentPort } = require("worker_threads");

const memories = Array.from({ length: 20 }, () => new WebAssembly.Memory({ initial: 1 }));
const grown = memories.reduce((sum, memory) => sum + memory.grow(16), 0);
if (isMainThread) {
  console.log(grown, require("child_process").execSync("echo child").toString());
  new Worker(__filename).on("message", console.log);
} else {
  parentPort.postMessage(grown);
}
