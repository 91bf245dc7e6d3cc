/** The reasons that only a Tier gives: what each means, and what to do. */
export const TIER_REASONS = {
  RemoteNotEmpty: ["The tier's remote prefix already holds data.", 'Use an empty prefix, or set adopt: true.'],
  RemoteUnreachable: ["The server cannot reach the tier's remote.", "Check the tier's endpoint. It is retried."],
  RemoteRejected: ["The tier's remote refuses the key, or lacks the bucket.", "Correct the tier's Secret or bucket."],
  TargetChanged: [
    "The tier's target differs from the registered one.",
    'Restore it. To move, add a tier with a new name.',
  ],
  PrefixOverlap: ['Two tiers would share remote objects.', 'Give each a prefix of its own.'],
  NotRegistered: ['The tier is not on the server as declared.', 'Read the Ready condition.'],
} as const;
