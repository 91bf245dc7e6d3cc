/** What differs between a worker, which has a cluster and remembers each status, and a command that runs once. */
export interface Mode {
  /** Whatever a spec names on the server is ours, with no need for `adopt`. */
  adoptsByName: boolean;
  /** What must outlast a run can be kept: a generated name or key, and what was applied. */
  remembers: boolean;
  /** What an earlier owner left open is looked for, and closed. */
  looksForLeftovers: boolean;
  /** A spec is applied even if it breaks a rule, which may be newer than it. */
  trustsSpecs: boolean;
  /** Something that a spec refers to, and that is not declared, may yet be. */
  expectsMore: boolean;
  /** What is declared and has not failed counts as on the server, where a plan has not put it yet. */
  trustsDeclared: boolean;
  /** A generated key whose Secret is missing is revoked, and another made. */
  replacesLostKeys: boolean;
  /** A tier, a replica or an event target is taken to have the declared secret, where the server does not reveal it. */
  trustsRemoteKeys: boolean;
  /** Verifying a tier makes its server write to the remote. */
  verifiesTiers: boolean;
  /** A person's request for a proof, given what the resource's annotation says. */
  request(annotation: string | undefined): string | undefined;
}

export const IN_CLUSTER: Mode = {
  adoptsByName: false,
  remembers: true,
  looksForLeftovers: true,
  trustsSpecs: false,
  expectsMore: true,
  trustsDeclared: false,
  replacesLostKeys: true,
  trustsRemoteKeys: false,
  verifiesTiers: true,
  request: (annotation) => annotation,
};

/** The worker's, for a plan of what it will do. */
export const IN_REHEARSAL: Mode = { ...IN_CLUSTER, verifiesTiers: false };

/** For working out what a worker remembers of specs that it has long had. */
export const RECALLING: Mode = { ...IN_REHEARSAL, adoptsByName: true, looksForLeftovers: false, trustsSpecs: true };

export interface FileFlags {
  rotate?: boolean;
  prove?: boolean;
  replaceKeys?: boolean;
}

export function fromFiles({ rotate = false, prove = false, replaceKeys = false }: FileFlags): Mode {
  return {
    adoptsByName: true,
    remembers: false,
    looksForLeftovers: false,
    trustsSpecs: false,
    expectsMore: false,
    trustsDeclared: true,
    replacesLostKeys: replaceKeys,
    trustsRemoteKeys: !rotate,
    verifiesTiers: false,
    // An annotation would ask anew at every run.
    request: () => (prove ? 'now' : undefined),
  };
}
