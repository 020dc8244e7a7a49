const HOW_TO_RUN = {
  embedded: 'npm test',
  'control-plane': 'npm run tools',
  moto: 'npm run tools',
  alertmanager: 'npm run tools',
  lambda: 'npm run tools',
  package: 'TEST_PACKAGE=1 npm test',
};

/** Too large and slow for CI. */
const ON_REQUEST = { terraform: 'npm run tools -- terraform, then TEST_TERRAFORM=1 npm test' };

/** Ends a run by saying which layers ran. With TEST_ALL_LAYERS, one that did not is a failure. */
export class LayerReporter {
  onTestRunEnd(modules, unhandledErrors) {
    const tests = modules.flatMap((module) => [...module.children.allTests()]);
    const count = (state, list = tests) => list.filter((test) => test.result().state === state).length;
    let failed =
      count('failed') + unhandledErrors.length + modules.filter((module) => module.errors().length > 0).length;
    for (const [layer, hint] of Object.entries({ ...HOW_TO_RUN, ...ON_REQUEST })) {
      const own = tests.filter((test) => test.project.name === layer);
      console.log(
        `layer ${layer}: ${own.length > 0 ? `ran ${own.length - count('skipped', own)} tests` : `not run (${hint})`}`,
      );
      if (process.env.TEST_ALL_LAYERS && layer in HOW_TO_RUN) failed += own.length === 0 ? 1 : count('skipped', own);
    }
    if (failed > 0) process.exitCode = 1;
    console.log(`${count('passed')} passed, ${failed} failed`);
  }
}
