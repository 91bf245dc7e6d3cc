// What stands in the way of a drain, and what it would set off.
import type { Room } from '../../backends/contract/tiers.ts';
import { sizeOf } from '../../objects/progress.ts';
import { tiersNamedBy } from '../../s3-documents/lifecycle.ts';
import { counted } from '../../schemas/values/counted.ts';
import type { Run } from './run.ts';
import type { BucketSurvey } from './survey.ts';

export interface Obstacle {
  kind: 'release' | 'room' | 'quota' | 'rule';
  bucket?: string;
  message: string;
}

/** A server that is full takes no writes from apps either. */
const SPARE_SHARE = 0.05;
const IN_STEPS = 'drain a part at a time with --max-bytes';

export const bytesToRewrite = (surveys: BucketSurvey[]): number =>
  surveys.reduce((sum, { toRewrite }) => sum + toRewrite.bytes, 0);

export const usableBytes = ({ freeBytes, totalBytes }: Room): number =>
  Math.max(0, Math.floor(freeBytes - totalBytes * SPARE_SHARE));

function lackOfRoom(bytes: number, room: Room): Obstacle[] {
  if (bytes <= usableBytes(room)) return [];
  const message = `the server has room for ${sizeOf(usableBytes(room))}, with 5% kept spare, and ${sizeOf(bytes)} would come back: add room, or let a rule move them on and ${IN_STEPS}`;
  return [{ kind: 'room', message }];
}

/** A moved version counts against the quota already, but the server adds each write to that before it allows it. */
function lackOfQuota({ rules }: Run, survey: BucketSurvey): Obstacle[] {
  const { name: bucket, quota, usedBytes, toRewrite, largestBytes, versioning } = survey;
  const countsAll = rules.countsTwice && versioning !== 'never';
  const needed = usedBytes + (countsAll ? toRewrite.bytes : largestBytes);
  if (!quota || toRewrite.objects === 0 || needed < quota) return [];
  const message = `bucket ${bucket} has a quota of ${sizeOf(quota)}, and needs over ${sizeOf(needed)} during the drain: raise the quota${countsAll ? `, or ${IN_STEPS}` : ''}`;
  return [{ kind: 'quota', bucket, message }];
}

function rulesThatSend({ tier }: Run, { name: bucket, lifecycle = [] }: BucketSurvey): Obstacle[] {
  return lifecycle
    .filter((rule) => tiersNamedBy([rule]).includes(tier.name))
    .map(({ id }) => ({
      kind: 'rule',
      bucket,
      message: `the lifecycle rule ${id} of bucket ${bucket} still sends objects to ${tier.name}: point the rule at another tier, or remove the rule`,
    }));
}

export function obstaclesTo(run: Run, surveys: BucketSurvey[], room: Room): Obstacle[] {
  const { whyNot } = run.rules;
  const hasMoved = surveys.some(({ onTier }) => onTier.objects > 0);
  return [
    ...(whyNot && hasMoved ? [{ kind: 'release' as const, message: whyNot }] : []),
    ...lackOfRoom(bytesToRewrite(surveys), room),
    ...surveys.flatMap((survey) => [...lackOfQuota(run, survey), ...rulesThatSend(run, survey)]),
  ];
}

function effectsOn({ tier }: Run, survey: BucketSurvey): string[] {
  const { name, lifecycle, notifications, replication, newlyEncrypted, withNewEtags } = survey;
  const onward = tiersNamedBy(lifecycle).filter((other) => other !== tier.name);
  const effects = [
    onward.length > 0 && `versions keep their dates, so those that are old enough move on to ${onward.join(', ')}`,
    notifications?.length && 'a rewrite sends no notification',
    replication?.length &&
      'the server may check each rewritten version against the replicas, and send those that they lack',
    newlyEncrypted > 0 && `its default encryption will also cover ${counted(newlyEncrypted, 'plain version')}`,
    withNewEtags > 0 && `under SSE-KMS each write has a new ETag, and so will ${counted(withNewEtags, 'version')}`,
  ];
  return effects.flatMap((effect) => (effect ? `Bucket ${name}: ${effect}.` : []));
}

export function effectsOf(run: Run, surveys: BucketSurvey[]): string[] {
  const touched = surveys.filter(({ toRewrite }) => toRewrite.objects > 0);
  if (touched.length === 0) return [];
  return [
    `The server reads ${sizeOf(bytesToRewrite(touched))} from the remote. The provider may charge for that. The server then deletes only some of its copies there.`,
    ...touched.flatMap((survey) => effectsOn(run, survey)),
  ];
}
