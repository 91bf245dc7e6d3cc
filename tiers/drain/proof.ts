// Whether a rewritten version is what it was, and where it was.
import { isDeepStrictEqual as equal } from 'node:util';
import { etagIn, type Headers } from '../../backends/contract/objects.ts';
import { lostHeaders, STAMP_HEADER } from '../../objects/headers.ts';
import type { History } from '../../objects/histories.ts';
import { partCountIn } from '../../objects/parts.ts';
import { hasId, isSameSecond } from '../../objects/versions.ts';
import { classesIn, ENCRYPTION, RESTORE } from '../moved.ts';
import type { Rewrite } from './rewrite.ts';
import type { KeyPlan } from './survey.ts';
import { keepsEtag } from './ways.ts';

const KMS_KEY = `${ENCRYPTION}-aws-kms-key-id`;

/** What the version had and no longer has, with the old values. The server works the ETag out from the bytes that it wrote. */
export async function differences(tier: string, rewrite: Rewrite, after: Headers): Promise<string[]> {
  const { objects, version, headers: before, tags, date = 0 } = rewrite;
  const kept = ['content-length', STAMP_HEADER, ENCRYPTION, ...(before[ENCRYPTION] === 'aws:kms' ? [KMS_KEY] : [])];
  const changed = [
    ...lostHeaders(before, after),
    ...kept.filter((name) => name in before && before[name] !== after[name]),
  ];
  const found = changed.map((name) => `${name} was ${before[name]}`);
  if (keepsEtag(rewrite) && etagIn(after) !== version.etag)
    found.push(`the remote gave other bytes than those of its ETag ${version.etag}, so restore it from a backup`);
  if (!isSameSecond(after['last-modified'], date / 1000)) found.push(`its date was ${before['last-modified']}`);
  if (RESTORE in after)
    found.push('it bears the mark of a restore, which can cost it its bytes: write it again, and delete this version');
  if (classesIn(after).includes(tier)) found.push(`it is still on ${tier}`);
  if (Object.keys(tags).length > 0 && !equal(await objects.tags(version), tags))
    found.push(`its tags were ${JSON.stringify(tags)}`);
  // An ETag does not show that the server can decrypt the bytes, or put the parts together.
  if (ENCRYPTION in after || partCountIn(version.etag) > 0)
    await (after['content-length'] === '0' ? objects.get(version) : objects.readEnd(version));
  return found;
}

/** Whether the versions that a key has kept have the order and the dates that they had before the drain. */
export function isInPlace({ order, versions: planned }: KeyPlan, { versions }: History): boolean {
  const [before, now] = [new Set(order), new Map(versions.filter(hasId).map(({ id, modifiedAt }) => [id, modifiedAt]))];
  const kept = [...now.keys()].filter((id) => before.has(id));
  return (
    equal(
      kept,
      order.filter((id) => now.has(id)),
    ) && planned.every(({ id, modifiedAt }) => (now.get(id) ?? modifiedAt) === modifiedAt)
  );
}
