import type { Capabilities } from '../../../backends/capabilities.ts';
import type { BucketObjects, ListedObject } from '../../../backends/objects.ts';
import { digestOf } from '../../../engine/digest.ts';
import type { Loss } from '../losses.ts';
import type { Journal } from './journal.ts';

/** An object or a delete marker, less its key. */
export type Version = Omit<ListedObject, 'key'>;

/** What the command line says, for every bucket. */
export interface Rules {
  /** Different in each run. */
  run: string;
  acceptLoss: Loss[];
  followDeletions?: boolean;
  readAll?: boolean;
  readTags?: boolean;
  parallelism: number;
}

/** One bucket, on both servers. */
export interface BucketPair extends Rules {
  name: string;
  source: BucketObjects;
  /** Missing while there is no such bucket, or no key may read it. */
  destination: BucketObjects | undefined;
  sourceCan: Capabilities;
  destinationCan: Capabilities;
  /** How the stamp of every copy starts. It is the same in every run, and for no other source. */
  stamp: string;
  journal: Journal;
  isVersioned: boolean;
  hasObjectLock: boolean;
  /** The destination's bucket encrypts what it is sent. */
  encrypts: boolean;
}

/** A stored format: the metadata that copies bear. */
export const STAMP = 'tenantry-migrated';
export const STAMP_HEADER = `x-amz-meta-${STAMP}`;

export const hasId = ({ id = 'null' }: Version): boolean => id !== 'null';

/** What tells a version from every other that its key has had on that server. */
export const identityOf = (version: Version): string =>
  hasId(version) ? `${version.id}` : `${version.etag} ${version.size} ${version.modifiedAt}`;

export const stampOfKey = ({ stamp }: BucketPair, key: string): string => `${stamp}.${digestOf(key)}.`;

/** It fits one version of one key, so an app's copy of the object does not pass for ours. */
export const stampOfVersion = (pair: BucketPair, key: string, original: Version): string =>
  stampOfKey(pair, key) + digestOf(identityOf(original));

/** Whether some run may have put it on this key. */
export const mayBeStampOf = (pair: BucketPair, key: string, stamp = ''): boolean =>
  stamp.startsWith(stamp.split('.').length > 2 ? stampOfKey(pair, key) : pair.stamp);

/** rclone gives all that it copies one stamp. */
export const stampOfRun = ({ stamp }: BucketPair, run: string): string => `${stamp}.${run}`;

export const movesHistory = ({ destinationCan, acceptLoss }: BucketPair): boolean =>
  destinationCan.supports.includes('versioning') && !acceptLoss.includes('versions');

/** A lock cannot be undone, so none goes on if the user has said that they may stay behind. */
export const movesLocks = ({ destinationCan, acceptLoss }: BucketPair): boolean =>
  destinationCan.supports.includes('object lock') && !acceptLoss.includes('locks');

export const movesTags = ({ destinationCan }: BucketPair): boolean => destinationCan.supports.includes('object tags');
