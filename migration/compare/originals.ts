// What will not arrive of the source's versions, as far as that shows before they are sent.
import type { Headers } from '../../backends/contract/objects.ts';
import { asFailure } from '../../failures/failure.ts';
import { printable } from '../../text/terminal.ts';
import { UserError } from '../../failures/user-error.ts';
import type { LossCount } from './finding.ts';
import type { KeyHistory } from './key-history.ts';
import { movesLocks, movesTags, type BucketPair } from '../bucket-pair.ts';
import type { Version } from '../../objects/versions.ts';

const WHY_UNREADABLE: Record<string, string> = {
  AccessDenied:
    'give the keys of both sides the right to read it, with its tags and locks, and see that no bucket policy denies it',
  InvalidObjectState: 'it is archived: restore it at the source first',
  InvalidRequest: 'it may be encrypted with a key of the client (SSE-C)',
};

/** Undefined for a failure that another try may get past. */
export function asUnreadable(bucket: string, key: string, error: unknown): UserError | undefined {
  const why = WHY_UNREADABLE[asFailure(error).details.code ?? ''];
  return why ? new UserError(printable(`bucket ${bucket}: the object ${key} cannot be read: ${why}`)) : undefined;
}

/** A server shows no tags or locks to a key that may not read them, and says so only when it is asked for them. */
export async function demandRights({ name, source, sourceCan, hasObjectLock }: BucketPair): Promise<void> {
  const { value: first } = (await source.list(1).next()) as { value?: { key: string } };
  try {
    if (first && sourceCan.supports.includes('object tags')) await source.tags({ key: first.key });
    if (first && hasObjectLock) await source.locks({ key: first.key });
  } catch (error) {
    if (asFailure(error).reason === 'AccessDenied') throw asUnreadable(name, first?.key ?? '', error) ?? error;
  }
}

/** Asks the source only where its list does not show that the version can be read. */
async function headersOf({ pair, key, inspector }: KeyHistory, version: Version): Promise<Headers> {
  if (version.isArchived) await pair.source.probe({ key, id: version.id });
  const isPlain = version.headers && !('x-amz-server-side-encryption-customer-algorithm' in version.headers);
  return isPlain ? (version.headers ?? {}) : inspector.headersOf('source', version);
}

/** What the versions that are about to be sent will lose. Throws if a version cannot be read. */
export async function lossesOfUnsent(history: KeyHistory, versions: Version[]): Promise<LossCount[]> {
  const { pair } = history;
  const losses: LossCount[] = [];
  for (const version of versions.filter(({ isMarker }) => !isMarker)) {
    const headers = await headersOf(history, version);
    if (!pair.encrypts && headers['x-amz-server-side-encryption']) losses.push(['encryption', 'encrypted objects', 1]);
    if (movesLocks(pair)) continue;
    const isLocked = Date.parse(headers['x-amz-object-lock-retain-until-date'] ?? '') > Date.now();
    if (isLocked) losses.push(['locks', 'locked objects', 1]);
    if (headers['x-amz-object-lock-legal-hold'] === 'ON') losses.push(['locks', 'held objects', 1]);
  }
  return losses;
}

/** Counts tagged versions, copied or not, since tags may come later. Once the loss is accepted, only lists are read. */
export async function lostTags({ pair, originals, inspector, isBareFolder }: KeyHistory): Promise<LossCount[]> {
  if ((movesTags(pair) && !isBareFolder) || !pair.sourceCan.supports.includes('object tags')) return [];
  let count = 0;
  for (const version of originals) {
    if (version.isMarker || (!version.tags && pair.acceptLoss.includes('tags'))) continue;
    if (Object.keys(await inspector.tagsOf('source', version)).length > 0) count++;
  }
  return [['tags', 'tagged objects', count]];
}
