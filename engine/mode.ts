/** Who runs the engine, and what they asked for. */
export interface Mode {
  /**
   * A worker, or a plan of what it will do: statuses and Secrets are kept, and what a spec waits for may yet come.
   * Otherwise it is one run of `apply`, or a plan of that.
   */
  inCluster: boolean;
  /** `plan --from`: the specs were applied long ago, so they count though they break a rule that may be newer. */
  isEarlierRevision?: boolean;
  /** `--rotate`: send the keys of remotes, which no server reveals. */
  rotate?: boolean;
  /** `--prove`: try registered tiers again. */
  prove?: boolean;
  /** `--replace-keys`: revoke a generated key whose Secret is missing, and make another. */
  replaceKeys?: boolean;
}

export const IN_CLUSTER: Mode = { inCluster: true };

/** With no status to say what is ours, whatever a spec names is, and nothing counts as left by an earlier owner. */
export const adoptsByName = ({ inCluster, isEarlierRevision = false }: Mode): boolean =>
  !inCluster || isEarlierRevision;

/** A remote is taken to have the declared secret, unless a status remembers another. */
export const trustsRemoteKeys = ({ inCluster, rotate }: Mode): boolean => !inCluster && !rotate;
