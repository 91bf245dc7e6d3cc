import { demand } from '../../../../backends/contract/capabilities.ts';
import { formatBytes, parseBytes } from '../../../../schemas/values/quantity.ts';
import type { BucketSetting } from './setting.ts';

export const quota: BucketSetting<number> = {
  name: 'quota',
  fields: ['quota'],
  forTeams: 'open',
  fromSpec: (spec) => spec.quota && parseBytes(spec.quota.size),
  toSpec: (bytes) => ({ quota: bytes ? { size: formatBytes(bytes) } : undefined }),
  check: (_bytes, capabilities) => demand(capabilities, 'quotas', ['spec', 'quota']),
  show: (bytes) => bytes && formatBytes(bytes),
};
