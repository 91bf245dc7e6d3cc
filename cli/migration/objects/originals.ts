import type { Headers } from '../../../backends/objects.ts';
import { asFailure } from '../../../failures/failure.ts';
import { printable } from '../../output/terminal.ts';
import { UserError } from '../../user-error.ts';
import type { Loss } from '../losses.ts';
import { locksIn } from './attributes.ts';
import type { Finding } from './compare.ts';
import type { KeyHistory } from './history.ts';
import { movesLocks, movesTags, type BucketPair } from './pairs.ts';
import { isAscii } from './proof.ts';

/** rclone takes a final slash for a folder, tidies paths, and respells these characters. */
const NAMES_NOT_FOR_RCLONE = /^\/|\/\/|\/$|(^|\/)\.\.?(\/|$)|[\p{Cc}\u2400-\u2421\uFF0F\uFF0E\u201B]/u;
/** It drops these, or writes its own over them. */
const HEADERS_NOT_FOR_RCLONE = /^(expires|x-amz-(tagging-count|website-.*|meta-(tier|md5chksum|btime|mtime)))$/;

function lossesIn(headers: Headers, pair: BucketPair): [Loss, string][] {
  const { retention, hold } = movesLocks(pair) ? {} : locksIn(headers);
  const all: [unknown, Loss, string][] = [
    [retention, 'locks', 'locked objects'],
    [hold, 'locks', 'held objects'],
    [!movesTags(pair) && Number(headers['x-amz-tagging-count']) > 0, 'tags', 'tagged objects'],
    [!pair.encrypts && headers['x-amz-server-side-encryption'], 'encryption', 'encrypted objects'],
  ];
  return all.filter(([isLost]) => isLost).map(([, loss, what]) => [loss, what]);
}

function unreadable(bucket: string, key: string, error: unknown): unknown {
  const { httpStatus } = asFailure(error).details;
  const cause = {
    400: 'it may be encrypted with a key of the client (SSE-C)',
    403: 'give the source key the right to read it',
  }[httpStatus ?? 0];
  return cause ? new UserError(printable(`bucket ${bucket}: the object ${key} cannot be read: ${cause}`)) : error;
}

/** Tries whether each unsent version can be read, and notes what of it will not arrive. */
export async function inspectOriginals(history: KeyHistory, finding: Finding): Promise<void> {
  const { work, losses } = finding;
  const { pair, key, inspector } = history;
  for (const version of history.unsent) {
    const headers = version.isMarker
      ? {}
      : await inspector.headersOf('source', version).catch((error: unknown) => {
          throw unreadable(pair.name, key, error);
        });
    if (!headers) {
      // One that was deleted since it was listed is gone from the next list.
      finding.flaw ??= 'is listed at the source, and was not there to be read';
      continue;
    }
    for (const [loss, what] of lossesIn(headers, pair)) losses.push([loss, what, 1]);
    work.toSend.push(version);
    work.isDirect ||=
      NAMES_NOT_FOR_RCLONE.test(key) ||
      Object.entries(headers).some(([name, value]) => HEADERS_NOT_FOR_RCLONE.test(name) || !isAscii(value));
  }
}
