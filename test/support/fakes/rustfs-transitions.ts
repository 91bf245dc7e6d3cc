// What RustFS 1.0.1 does with a new object under a transition after 0 days. The table of tiers holds the real one to this.
import { fail } from './replies.ts';

/** An encrypted object is stored with an end mark, and the size filter sees the stored bytes. */
const END_MARK_BYTES = 8;

const textOf = (xml, name) => new RegExp(`<${name}>([^<]*)<`).exec(xml)?.[1];
const rulesIn = (xml = '') => xml.match(/<Rule>.*?<\/Rule>/gs) ?? [];

function tierFor({ lifecycle, encryption }, key, body) {
  const size = Buffer.byteLength(body) + (encryption ? END_MARK_BYTES : 0);
  for (const rule of rulesIn(lifecycle)) {
    const [transition = ''] = /<Transition>.*?<\/Transition>/s.exec(rule) ?? [];
    const applies =
      textOf(rule, 'Status') === 'Enabled' &&
      !rule.includes('<Tag>') &&
      key.startsWith(textOf(rule, 'Prefix') ?? '') &&
      size > Number(textOf(rule, 'ObjectSizeGreaterThan') ?? -1) &&
      size < Number(textOf(rule, 'ObjectSizeLessThan') ?? Infinity);
    if (applies && textOf(transition, 'Days') === '0') return textOf(transition, 'StorageClass');
  }
  return undefined;
}

/** The remotes here have no object lock. */
function isRefusedByRemote(headers) {
  return ['expires', 'x-amz-object-lock-mode', 'x-amz-object-lock-legal-hold'].some((name) => name in headers);
}

export function moveIfDue(admin, { settings, tierOf }, key, { headers, body }) {
  tierOf.delete(key);
  const tier = tierFor(settings, key, body);
  if (!tier) return;
  const remote = admin.moves && !isRefusedByRemote(headers) && admin.remoteObjectsOf(tier);
  if (!remote) return void admin.failedTransitions++;
  remote.set(admin.remoteKeyOf(tier, key), body);
  tierOf.set(key, tier);
}

export function readMoved(admin, { settings }, body) {
  return body === '' && settings.encryption ? fail(500, 'InternalError') : admin.readBack(body);
}

export function checkLifecycle(admin, xml) {
  for (const [, tier] of xml.matchAll(/<StorageClass>(.*?)</g))
    if (!admin.tiers.has(tier)) fail(400, 'InvalidArgument', 'invalid tier.');
  if (rulesIn(xml).some((rule) => rule.split('<Transition>').length > 2))
    fail(400, 'InvalidArgument', 'Only one Transition action per lifecycle rule is supported');
}
