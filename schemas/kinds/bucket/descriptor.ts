import { BucketSpec, BucketStatus } from './bucket.ts';
import { named } from '../../inputs.ts';
import { ourBucket, TenantBucket } from '../../tenant/operator-spellings.ts';
import { ANY, entriesOf, type Descriptor } from '../descriptor.ts';
import { blankedTemplate } from '../../validation/substitution.ts';

function removalCloses(spec: BucketSpec): boolean {
  const { connectionSecret, anonymous = 'Private', policy, website, deletionPolicy = 'Retain' } = spec;
  const isOpen = anonymous !== 'Private' || policy !== undefined || website !== undefined;
  return deletionPolicy !== 'Delete' && (connectionSecret !== undefined || (isOpen && deletionPolicy === 'Retain'));
}

export const bucket = {
  plural: 'buckets',
  bulkRead: 'buckets',
  spec: BucketSpec,
  status: BucketStatus,
  columns: { Bucket: '.status.bucketName', Bytes: '.status.usage.bytes', Objects: '.status.usage.objects' },
  list: 'buckets' as const,
  removalCloses,
  entries: entriesOf('Buckets, under their exact names.', TenantBucket),
  specOf: (entry) => ({ ...ourBucket(entry), naming: 'Exact' as const }),
  notInEntries: ['naming'],
  recorded: ({ naming, anonymous, website, aliases, sharedWith, connectionSecret }) => ({
    naming,
    anonymous,
    website,
    aliases,
    sharedWith,
    connectionSecret: connectionSecret && { name: connectionSecret.name },
  }),
  inputs: ({ policy, lifecycle, replication = [] }) => [
    ...named('ConfigMap', policy?.configMapKeyRef?.name, lifecycle?.configMapKeyRef?.name),
    ...named('Secret', ...replication.map(({ destination }) => destination.credsSecret?.name)),
  ],
  writesSecret: ({ spec }) => spec.connectionSecret?.name,
  warnings: ({ connectionSecret }) =>
    blankedTemplate(connectionSecret?.template, ['spec', 'connectionSecret', 'template']),
  refersTo: {
    // The rules may be in a ConfigMap.
    Tier: { names: ({ lifecycle }) => (lifecycle ? ANY : []) },
    EventTarget: { names: ({ notifications = [] }) => notifications.map(({ target }) => target) },
  },
  isForTeams: true,
} satisfies Descriptor<BucketSpec, TenantBucket>;
