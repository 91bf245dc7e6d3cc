import { demand } from '../../../../backends/capabilities.ts';
import type { Retention } from '../../../../schemas/bucket.ts';
import type { BucketSetting } from './setting.ts';

export const retention: BucketSetting<Retention> = {
  name: 'retention',
  fields: ['objectLockConfiguration'],
  openTo: () => ['objectLockConfiguration'],
  fromSpec: (spec) => spec.objectLockConfiguration,
  toSpec: (value) => ({ objectLockConfiguration: value }),
  check: (_declared, capabilities) => demand(capabilities, 'object lock', ['spec', 'objectLockConfiguration']),
  wish: ({ declared, objectLock }) => ({ value: objectLock === false ? undefined : declared }),
  risk: (_before, after) =>
    after?.mode === 'Compliance'
      ? 'compliance retention: nobody, not even root, can delete locked objects early'
      : undefined,
};
