// Why a version that the server still has on a tier cannot be read.
import type { Headers } from '../backends/contract/objects.ts';
import type { Failure } from '../failures/failure.ts';
import { ENCRYPTION } from './moved.ts';

export const READ_FAULTS = {
  lost: 'the remote no longer has it whole: restore it there, from its versions or a backup',
  damaged: 'the remote has other bytes than were written: restore it there, from its versions or a backup',
  emptyEncrypted: 'it is empty and encrypted, which this server cannot read once it has moved: tier drain mends it',
  needsKey: "it is encrypted with a customer's key (SSE-C), so only that key's holder can try to read it",
  restored: "it is served from a restored copy, so the remote's copy cannot be checked until that expires",
  failed: 'the server would not say what it has of it',
  remoteDown: 'the remote does not answer',
  remoteRefuses: "the remote refuses the tier's key, or has no such bucket",
  remoteUnusable:
    "no version on this tier could be read, and the server does not say why. The remote is down, refuses the key, or has lost or damaged them all: the Tier's status tells which",
};

export type ReadFault = keyof typeof READ_FAULTS;

const BY_CODE: Record<string, ReadFault> = {
  NoSuchKey: 'lost',
  NoSuchVersion: 'lost',
  InvalidRange: 'damaged',
  XMinioBackendDown: 'remoteDown',
  AccessDenied: 'remoteRefuses',
  InvalidAccessKeyId: 'remoteRefuses',
  SignatureDoesNotMatch: 'remoteRefuses',
  NoSuchBucket: 'remoteRefuses',
};

/** So many reads in a row that the remote did not serve show that the others would fail too. */
export const MOST_REMOTE_FAULTS = 20;

export const isOfRemote = (fault: string | undefined): boolean => fault === 'remoteDown' || fault === 'remoteRefuses';

export const isEmptyAndEncrypted = (headers: Headers): boolean =>
  headers['content-length'] === '0' && ENCRYPTION in headers;

/**
 * The server has just given these `headers` of the version, so it is up and takes our key, and an error in a read is
 * about the remote. Undefined where the error does not say what is wrong, as on RustFS.
 */
export function faultIn({ details }: Failure, headers: Headers): ReadFault | undefined {
  if (details.networkError === 'Timeout') return 'remoteDown';
  return BY_CODE[details.code ?? ''] ?? (details.code && isEmptyAndEncrypted(headers) ? 'emptyEncrypted' : undefined);
}
