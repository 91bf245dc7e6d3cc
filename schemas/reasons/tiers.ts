/** The reasons of a Tier, some of which replication shares: what each means, and what to do. */
export const TIER_REASONS = {
  RemoteNotEmpty: [
    "The tier's remote prefix already holds data.",
    "Use an empty prefix. Set adopt: true only if the data there is this tier's own.",
  ],
  RemoteUnreachable: ["The server cannot reach a tier's remote, or a replica.", 'Check its endpoint. It is retried.'],
  RemoteRejected: [
    "A tier's remote, or a replica, refuses the key or lacks the bucket.",
    'Correct its Secret or bucket.',
  ],
  RemoteUnusable: [
    "The server cannot use the tier's remote, and does not say why.",
    "Check the tier's endpoint, key and bucket. It is retried.",
  ],
  RemoteNotAllowed: ["The server does not take the remote's address.", 'Give the remote a DNS name.'],
  TiersBusy: [
    'The server is busy with another change to its tiers, or is a RustFS of several servers, which needs 20 minutes between two changes to one tier.',
    'If that lasts, look for a tier whose remote does not answer.',
  ],
  NotTransitioning: [
    'A trial object did not make it through the tier.',
    'Follow the message, then give the tenantry.dev/prove annotation a new value.',
  ],
  TransitionsFailing: [
    'The tier works, and the server fails to move some objects. They stay readable.',
    "The message has the likely cause, and the server's log names the objects.",
  ],
  NotProved: [
    'No trial object was sent through the tier. The message says why.',
    'To send one, remove that cause, and give the tenantry.dev/prove annotation a new value.',
  ],
  TargetChanged: [
    "The tier's target differs from the registered one.",
    'Put the old target back. To move, add a tier with a new name.',
  ],
  PrefixOverlap: ['Two tiers would share remote objects.', 'Give each a prefix of its own.'],
  NotRegistered: ['The tier is not on the server as declared.', 'Read the Ready condition.'],
} as const;
