interface Nested {
  reboot?: object;
  quarantine?: object;
}

/** A policy with some keys changed. Setting one key of `reboot` or `quarantine` leaves their other keys as they are. */
export const overridden = <Base extends Required<Nested>, Changes extends Nested>(
  base: Base,
  changes: Changes,
): Base & Changes => ({
  ...base,
  ...changes,
  reboot: { ...base.reboot, ...changes.reboot },
  quarantine: { ...base.quarantine, ...changes.quarantine },
});
