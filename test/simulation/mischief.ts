/** Lets the history's features listen and count. Gives a function that makes one of their actions happen. */
export function mischiefOn(stage) {
  const { world, random, referee, features, note, happened } = stage;
  for (const [name, { on = {}, shows: [, shownBy, test = () => true] = [] }] of features) {
    for (const [happening, react] of Object.entries<any>(on))
      referee.listen({ [happening]: (...details) => react(stage, ...details) });
    referee.listen({ [shownBy]: (...details) => !happened.has(name) && test(stage, ...details) && happened.add(name) });
  }
  const actions = features.flatMap(([, feature]) => Object.entries<any>(feature.actions ?? {}));
  const choices = actions.flatMap(([name, [weight, action]]) => Array(weight).fill([name, action]));
  return async () => {
    const machine = world.instanceOf(random.pick(world.cluster.list('nodes'))?.metadata.name);
    const [name, action] = random.pick(choices);
    const detail = machine && (await action(stage, machine));
    if (detail) note(`${name} ${detail}`);
    world.onChange();
  };
}
