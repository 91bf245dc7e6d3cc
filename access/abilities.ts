import type { Decision, Judge } from './evaluate.ts';

// Reading, writing and deleting, in terms of the actions that lead to them. In doubt, the answer is never `none`.

export const ABILITIES = ['read', 'write', 'delete'] as const;
export type Ability = (typeof ABILITIES)[number];

export interface Reach extends Record<Ability, Decision> {
  /** Why some of them are `partly`. */
  limits: string[];
}

const PLAIN: Record<Ability, string> = { read: 's3:GetObject', write: 's3:PutObject', delete: 's3:DeleteObject' };

/** Actions that give a part of an ability, or a way to get it. */
const INDIRECT_WAYS: { actions: string[]; to: readonly Ability[]; words: string }[] = [
  { actions: ['ListBucket', 'ListBucketVersions'], to: ['read'], words: "lists objects' names" },
  { actions: ['GetObjectVersion', 'GetObjectVersionForReplication'], to: ['read'], words: 'reads by version' },
  { actions: ['PutReplicationConfiguration'], to: ['read'], words: 'can set replication' },
  { actions: ['ReplicateObject', 'PutObjectFanOut'], to: ['write'], words: 'writes replicas' },
  { actions: ['DeleteObjectVersion', 'ReplicateDelete'], to: ['delete'], words: 'deletes by version' },
  { actions: ['ForceDeleteBucket', 'ForceDeleteObject'], to: ['delete'], words: 'can force a delete' },
  { actions: ['PutLifecycleConfiguration', 'PutBucketLifecycle'], to: ['delete'], words: 'can set lifecycle rules' },
  { actions: ['PutBucketPolicy'], to: ABILITIES, words: "can change the bucket's policy" },
  { actions: ['PutBucketAcl'], to: ABILITIES, words: "can change the bucket's ACL" },
  { actions: ['PutObjectAcl', 'PutObjectVersionAcl'], to: ['read'], words: "can change objects' ACLs" },
];

export const reachesAny = (reach: Reach): boolean => ABILITIES.some((ability) => reach[ability] !== 'none');

/** Raises each ability in `to` from `none` to `partly`. `words` says why. */
export function withIndirectWay(reach: Reach, to: readonly Ability[], words: string): Reach {
  const opened = to.filter((ability) => reach[ability] === 'none');
  if (opened.length === 0) return reach;
  return {
    ...reach,
    ...Object.fromEntries(opened.map((ability) => [ability, 'partly'])),
    limits: [...reach.limits, words],
  };
}

export function reachOf(judge: Judge): Reach {
  const plain = { read: judge(PLAIN.read), write: judge(PLAIN.write), delete: judge(PLAIN.delete) };
  let reach: Reach = { ...plain, limits: Object.values(plain).includes('partly') ? ['a prefix or a condition'] : [] };
  for (const { actions, to, words } of INDIRECT_WAYS) {
    const matters = to.some((ability) => reach[ability] === 'none');
    if (matters && actions.some((action) => judge(`s3:${action}`) !== 'none'))
      reach = withIndirectWay(reach, to, words);
  }
  return reach;
}
