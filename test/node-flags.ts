/** The CDK checks templates with a large WebAssembly program, which V8 would spend seconds optimizing for one short use. */
export const NO_WASM_OPTIMIZER = ['--no-wasm-dynamic-tiering', '--no-wasm-tier-up'];

/** Both cores have tests to run, so what V8's compiler and collector do in the background is not free. */
const LESS_BACKGROUND_WORK = ['--no-turbo-inlining', '--interrupt-budget=300000', '--single-threaded-gc'];

export const WORKER_FLAGS = [
  // The stand-ins make much short-lived garbage.
  '--max-semi-space-size=64',
  // Later versions have a cheaper compiler, and no --interrupt-budget.
  ...(process.version.startsWith('v20.') ? LESS_BACKGROUND_WORK : []),
];
