import type { Retention } from '../../../../schemas/bucket.ts';
import type { BucketSetting } from './setting.ts';

export const retention: BucketSetting<Retention> = {
  name: 'retention',
  fields: ['objectLockConfiguration'],
  openTo: () => ['objectLockConfiguration'],
  fromSpec: (spec) => spec.objectLockConfiguration,
  toSpec: (value) => ({ objectLockConfiguration: value }),
  wish: ({ declared, objectLock }) => ({ value: objectLock === false ? undefined : declared }),
  risk: (_before, after) =>
    after?.mode === 'Compliance'
      ? 'compliance retention: nobody, not even root, can delete locked objects early'
      : undefined,
};
