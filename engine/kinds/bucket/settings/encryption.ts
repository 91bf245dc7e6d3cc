import { demand } from '../../../../backends/contract/capabilities.ts';
import type { Encryption } from '../../../../schemas/kinds/bucket/bucket.ts';
import type { BucketSetting } from './setting.ts';

export const encryption: BucketSetting<Encryption> = {
  name: 'encryption',
  fields: ['encryption'],
  forTeams: 'open',
  fromSpec: (spec) => spec.encryption,
  toSpec: (value) => ({ encryption: value }),
  check: (_declared, capabilities) => demand(capabilities, 'default encryption', ['spec', 'encryption']),
  risk: (_before, after) => (after ? undefined : 'new objects are no longer encrypted'),
};
