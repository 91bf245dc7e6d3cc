import { setTimeout as sleep } from 'node:timers/promises';
import { element, elements, textOf } from '../../s3-documents/xml.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import { AUDIT, keyNames, targetsIn, toConfig } from '../admin-api/target-config.ts';
import type { AuditTargetApi, EventTargetFacts, TargetName } from '../contract/events.ts';
import type { MinioConfig, Scope } from './config.ts';

const { webhook, kafka } = keyNames({ tls: 'tls', sasl: 'sasl' });
const KEY_NAMES = {
  webhook: { ...webhook, queueLimit: 'queue_size' },
  kafka: { ...kafka, queueLimit: 'queue_size' },
};
/** MinIO takes no audit target without a size for its queue. */
const DEFAULT_QUEUE_SIZE = '100000';
/** A target counts as offline until its first entry has arrived. Each of our own calls makes an entry. */
const FIRST_ENTRY = { looks: 8, everyMs: 400 };

const scopeOf = ({ type, name }: TargetName): Scope => ({ subsystem: AUDIT + type, name });

/** MinIO calls a webhook by its name, and every Kafka target by the same word. */
function isOnline(info: JsonObject, { type, name }: EventTargetFacts): boolean {
  const label = type === 'webhook' ? `audit-${name}` : type;
  const found = elements(element(info, 'services'), 'audit').filter((target) => Object.hasOwn(target, label));
  return found.length > 0 && found.every((target) => textOf(element(target, label), 'status') === 'online');
}

/** MinIO uses a change to its audit targets at once, on all its servers. */
export function minioAuditTargets(config: MinioConfig): AuditTargetApi {
  let hasJustChanged = false;
  return {
    types: ['webhook', 'kafka'],
    // An audit webhook gets its token as the whole header, where an event target's gets "Bearer" before it.
    asStored: ({ token, queueLimit, ...values }) => ({
      ...values,
      ...(token !== undefined && { token: /^\S+$/.test(token) ? `Bearer ${token}` : token }),
      ...(queueLimit !== undefined && { queueLimit: queueLimit === DEFAULT_QUEUE_SIZE ? '' : queueLimit }),
    }),
    async list(fresh) {
      const targets = targetsIn(await config.entries(fresh), KEY_NAMES, AUDIT);
      for (const { values } of targets) if (values.queueLimit === DEFAULT_QUEUE_SIZE) delete values.queueLimit;
      return targets;
    },
    async whyDown(target) {
      if (!hasJustChanged && isOnline(await config.info.recent(), target)) return undefined;
      for (let looks = hasJustChanged ? FIRST_ENTRY.looks : 1; looks > 0; looks--) {
        if (isOnline(await config.info.fresh(), target)) return void (hasJustChanged = false);
        if (looks > 1) await sleep(FIRST_ENTRY.everyMs);
      }
      hasJustChanged = false;
      return 'offline';
    },
    async write(change) {
      const { queue_size: size, ...values } = toConfig(change, KEY_NAMES);
      const queue = size && { queue_size: size === '0' ? DEFAULT_QUEUE_SIZE : size };
      await config.set('write audit target', scopeOf(change), { enable: 'on', ...values, ...queue });
      hasJustChanged = true;
    },
    remove: (target) => config.delete('remove audit target', scopeOf(target)),
  };
}
