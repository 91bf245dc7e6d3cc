import { demand } from '../../../../backends/contract/capabilities.ts';
import type { Retention } from '../../../../schemas/kinds/bucket/bucket.ts';
import type { BucketSetting } from './setting.ts';
import { sentenceOf } from '../../../../schemas/values/lists.ts';

const daysOf = ({ days, years = 0 }: Retention): number => days ?? years * 365;

function risk(before: Retention | undefined, after: Retention | undefined): string | undefined {
  if (!after) return 'new objects are no longer locked';
  const isWeaker =
    before && (daysOf(after) < daysOf(before) || (before.mode === 'Compliance' && after.mode !== 'Compliance'));
  return sentenceOf([
    isWeaker && 'new objects are locked for less long, or less firmly',
    after.mode === 'Compliance' && 'compliance retention: nobody, not even root, can delete locked objects early',
  ]);
}

export const retention: BucketSetting<Retention> = {
  name: 'retention',
  fields: ['objectLockConfiguration'],
  forTeams: 'open',
  fromSpec: (spec) => spec.objectLockConfiguration,
  toSpec: (value) => ({ objectLockConfiguration: value }),
  check: (_declared, capabilities) => demand(capabilities, 'object lock', ['spec', 'objectLockConfiguration']),
  desiredValue: ({ declared, objectLock }) => ({ value: objectLock === false ? undefined : declared }),
  risk,
};
