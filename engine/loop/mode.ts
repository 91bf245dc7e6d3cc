/** How a host differs from the worker, for which all of these are unset. */
export interface Mode {
  /**
   * One run of `apply`, or a plan of that. It has no resync to watch tiers or count keys with, and saves statuses in
   * batches. Its Secrets are in a file, so one that is missing may only have been left behind.
   */
  isOneRun?: boolean;
  /** No status could say what is ours yet. So whatever the spec names is, and nothing counts as an earlier owner's. */
  adopts?: boolean;
  /** `plan --from`: the specs were applied long ago, so they count though they break a rule that may be newer. */
  isEarlierRevision?: boolean;
  /** `--replace-keys`: revoke a generated key whose Secret is missing, and make another. */
  replacesKeys?: boolean;
}
