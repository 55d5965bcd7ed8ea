// Times the page's worker and wllama in turn, on one thread each. docs/performance.md says how to run it.

import { Wllama } from "../../node_modules/@wllama/wllama/esm/index.js";

const WLLAMA_WASM = "../../node_modules/@wllama/wllama/esm/single-thread/wllama.wasm";
const ROUNDS = 3;
// The rate of a prompt is taken between two lengths, which leaves out the template's tokens.
const [SHORT, LONG] = [32, 288];
// SmolLM2 has a token for each digit, so the answer's length counts its tokens.
const CODE = "840172935516";
const SIXTY_WORDS =
  "Harrowmere began as a ferry crossing on the lower river, where travellers waited for the tide to turn. " +
  "The town was founded by Edda Quillon in 1742, after a flood had carried away the old inn. It later grew " +
  "around a rope works and a weekly fish market, and today about four thousand people live along its narrow streets.";

/** @typedef {Record<string, number>} Figures */
/** @typedef {{ evidence: number, done: number, answer: string | null }} Timing Seconds since asking. */

/**
 * @param {Worker} worker
 * @param {object} request
 * @returns {Promise<Timing>}
 */
function send(worker, request) {
  const start = performance.now();
  let evidence = 0;
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => {
      const [event, done] = [JSON.parse(data), (performance.now() - start) / 1000];
      if (event.Evidence) evidence = done;
      if (event.Refused || event.Crashed) reject(new Error(data));
      if (event.Loaded || event.Done) resolve({ evidence, done, answer: event.Done?.outcome.Assessed.answer });
    };
    worker.postMessage(JSON.stringify(request));
  });
}

/**
 * @param {Worker} worker
 * @returns {Promise<Figures>}
 */
async function timeEra(worker) {
  /** @type {(question: string, text: string) => Promise<Timing>} */
  const assess = (question, text) => send(worker, { Run: ["Assess", { id: "1", question, passages: [{ text }] }] });
  const whole = await assess("Who founded Harrowmere?", SIXTY_WORDS);
  // The worker keeps its last question's closed-book work, so the timings after this one have none.
  const question = "What is the number of the account?";
  await assess(question, "");
  const short = await assess(question, " the".repeat(SHORT));
  const long = await assess(question, " the".repeat(LONG));
  const decoded = await assess(question, `The number of the account is ${CODE}.`);
  if (decoded.answer !== CODE) throw new Error(`the model answered ${decoded.answer}`);
  return {
    "ERA, seconds to the evidence": whole.evidence,
    "ERA, seconds to the Assessment": whole.done,
    "ERA, prompt tokens/s": (LONG - SHORT) / (long.evidence - short.evidence),
    "ERA, decoding tokens/s": (CODE.length + 1) / (decoded.done - decoded.evidence),
  };
}

/**
 * @param {Wllama} wllama
 * @returns {Promise<Figures>}
 */
async function timeWllama(wllama) {
  /** @type {(tokens: number, calls: number) => Promise<number>} */
  const seconds = async (tokens, calls) => {
    const start = performance.now();
    for (let call = 0; call < calls; call++) await wllama.decode(Array(tokens).fill(260), {});
    return (performance.now() - start) / 1000;
  };
  await wllama.kvClear();
  const short = await seconds(SHORT, 1);
  const decoding = await seconds(1, CODE.length + 1);
  await wllama.kvClear();
  return {
    "wllama, prompt tokens/s": (LONG - SHORT) / ((await seconds(LONG, 1)) - short),
    "wllama, decoding tokens/s": (CODE.length + 1) / decoding,
  };
}

/**
 * @param {string} gguf The address of the same model at 4 bits.
 * @returns {Promise<string>} Each figure's rounds, in rising order.
 */
export async function compare(gguf) {
  const wllama = new Wllama({ "single-thread/wllama.wasm": new URL(WLLAMA_WASM, location.href).href });
  await wllama.loadModel([await (await fetch(gguf)).blob()], { n_threads: 1, n_ctx: 1024 });
  const worker = new Worker("../../dist/era-worker_loader.js");
  await new Promise((started) => (worker.onmessage = started));
  await send(worker, { Load: { preference: "Cpu", own: null } });

  /** @type {Figures[]} */
  const rounds = [];
  while (rounds.length < ROUNDS) rounds.push({ ...(await timeEra(worker)), ...(await timeWllama(wllama)) });
  /** @type {(name: string) => string[]} */
  const sorted = (name) => rounds.map((round) => round[name]).sort((a, b) => a - b).map((it) => it.toPrecision(3));
  return Object.keys(rounds[0]).map((name) => `${name}: ${sorted(name).join(", ")}`).join("\n");
}
