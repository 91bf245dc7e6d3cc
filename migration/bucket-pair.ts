import type { Capabilities } from '../backends/contract/capabilities.ts';
import type { BucketObjects } from '../backends/contract/objects.ts';
import { digestOf } from '../schemas/values/digest.ts';
import type { Loss } from './losses.ts';
import type { Journal } from './state/journal.ts';
import { identityOf, type Version } from '../objects/versions.ts';

/** What the command line says, for every bucket. */
export interface Rules {
  /** Different in each run. */
  run: string;
  acceptLoss: Loss[];
  final?: boolean;
  followDeletions?: boolean;
  readAll?: boolean;
  parallelism: number;
  transfers: number;
  bwlimit?: string;
  /** The destination is the server that earlier runs copied from. */
  isWayBack?: boolean;
  /** In a Job's pod: which share of the names this pod copies. */
  share?: { index: number; of: number };
}

/** One bucket, on both servers. */
export interface BucketPair extends Rules {
  name: string;
  source: BucketObjects;
  /** Missing while there is no such bucket, or no key may read it. */
  destination: BucketObjects | undefined;
  sourceCan: Capabilities;
  destinationCan: Capabilities;
  /** How the stamp of every copy starts. It is the same in every run, and differs for each source bucket. */
  stamp: string;
  journal: Journal;
  isVersioned: boolean;
  hasObjectLock: boolean;
  /** The destination's bucket encrypts what it is sent. */
  encrypts: boolean;
  /** This run makes the destination's bucket. */
  isNew?: boolean;
  /** This is a final run, and none has ended well yet. So no app has had a reason to change a copy. */
  cutsOver?: boolean;
  /** A Job has copied to this bucket, and a Job keeps no journal. */
  hadJob?: boolean;
}

export const stampOfKey = ({ stamp }: BucketPair, key: string): string => `${stamp}.${digestOf(key)}.`;

/** A stamp fits only one version of one key, so an app's copy of the object does not pass for ours. */
export const stampOfVersion = (pair: BucketPair, key: string, original: Version): string =>
  stampOfKey(pair, key) + digestOf(identityOf(original));

/** Releases before 0.3 gave one stamp to all that a run copied with rclone. */
export const isStampOfRun = (pair: BucketPair, stamp = ''): boolean =>
  stamp.startsWith(pair.stamp) && stamp.split('.').length <= 2;

export const movesHistory = ({ destinationCan, acceptLoss }: BucketPair): boolean =>
  destinationCan.supports.includes('versioning') && !acceptLoss.includes('versions');

/** A lock cannot be undone, so none goes on if the user has said that they may stay behind. */
export const movesLocks = ({ hasObjectLock, acceptLoss }: BucketPair): boolean =>
  hasObjectLock && !acceptLoss.includes('locks');

export const movesTags = ({ sourceCan, destinationCan }: BucketPair): boolean =>
  [sourceCan, destinationCan].every(({ supports }) => supports.includes('object tags'));

export const followsDeletions = ({ final, followDeletions, acceptLoss }: Rules): boolean =>
  Boolean(followDeletions || (final && !acceptLoss.includes('deletions')));
