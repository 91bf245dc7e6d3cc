import { demand } from '../../../../backends/contract/capabilities.ts';
import { quotaBytesOf } from '../../../../schemas/kinds/bucket/bucket.ts';
import { formatBytes } from '../../../../schemas/values/quantity.ts';
import type { BucketSetting } from './setting.ts';

export const quota: BucketSetting<number> = {
  name: 'quota',
  fields: ['quota'],
  forTeams: 'open',
  fromSpec: quotaBytesOf,
  toSpec: (bytes) => ({ quota: bytes ? { size: formatBytes(bytes) } : undefined }),
  check: (_bytes, capabilities) => demand(capabilities, 'quotas', ['spec', 'quota']),
  show: (bytes) => bytes && formatBytes(bytes),
};

/** A setting of its own, so that a spec with only a size leaves a count that was set by hand. */
export const objectQuota: BucketSetting<number> = {
  name: 'objectQuota',
  fields: ['quota.objects'],
  forTeams: 'open',
  fromSpec: (spec) => spec.quota?.objects,
  toSpec: (objects) => (objects === undefined ? {} : { quota: { objects } }),
  check: (_objects, capabilities) => demand(capabilities, 'quotas on objects', ['spec', 'quota', 'objects']),
};
