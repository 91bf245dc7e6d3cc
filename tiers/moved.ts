// The versions that are on a tier: finding them, and looking at one again before anything is said or done about it.
import { etagIn, type BucketObjects, type Headers, type ObjectName } from '../backends/contract/objects.ts';
import { asFailure } from '../failures/failure.ts';
import type { ListedBucket } from '../objects/histories.ts';
import type { Amount } from '../objects/progress.ts';
import { isSameSecond, type Version } from '../objects/versions.ts';
import type { VersioningExclusions } from '../schemas/kinds/bucket/bucket.ts';
import type { OpenTier } from './open.ts';

/** A version that a list showed on the tier. In a bucket that never had versioning it has no `id`. */
export type Moved = Version & ObjectName;

export interface TierBucket extends ListedBucket {
  versioning: 'never' | 'enabled' | 'suspended';
  exclusions?: VersioningExclusions;
}

/** A version that something is wrong with, as a report names it. */
export interface Problem<Cause extends string> {
  bucket: string;
  key: string;
  versionId?: string;
  cause: Cause;
  message: string;
}

export const ENCRYPTION = 'x-amz-server-side-encryption';

/** On a version of which an app has asked for a copy on the server, for some days, by RestoreObject. */
export const RESTORE = 'x-amz-restore';
/** What MinIO and RustFS answer to a read of a moved SSE-C object without its key. */
const WITHOUT_ITS_KEY = ['InvalidRequest', 'InternalError'];

export const isBeingRestored = (headers: Headers): boolean =>
  headers[RESTORE]?.includes('ongoing-request="true"') ?? false;

/** Something answered, so the failure may be about one version alone. Any other ends the run. */
export const wasAnswered = (error: unknown): boolean => asFailure(error).details.httpStatus !== undefined;

export const nothing = (): Amount => ({ objects: 0, bytes: 0 });

export function addTo(amount: Amount, bytes: number, objects = 1): void {
  amount.objects += objects;
  amount.bytes += bytes;
}

export async function openBucket({ backend }: OpenTier, name: string): Promise<TierBucket> {
  const [objects, exclusions, isSuspended] = await Promise.all([
    backend.objectsOf(name, false),
    backend.settings.versioning?.read(name),
    backend.buckets.hasSuspendedVersioning?.(name),
  ]);
  const versioning = exclusions ? 'enabled' : isSuspended ? 'suspended' : 'never';
  return { name, objects: objects as BucketObjects, can: backend.capabilities, versioning, exclusions };
}

export const isOn = (tier: string, version: Version): boolean => version.storageClass === tier && !version.isMarker;

export const asMoved = ({ versioning }: TierBucket, key: string, version: Version): Moved => ({
  ...version,
  key,
  id: versioning === 'never' ? undefined : version.id,
});

/** MinIO gives the class that an object was written with, and then its tier. A proxy may join the two with a space. */
export const classesIn = (headers: Headers): string[] => (headers['x-amz-storage-class'] ?? '').split(/\s*,\s*/);

/** Without the version's headers: `gone` if the server says that it has none such, `needsKey` if it is under SSE-C. */
export async function lookAt(objects: BucketObjects, name: ObjectName): Promise<Headers | 'gone' | 'needsKey'> {
  try {
    return await objects.headers(name);
  } catch (error) {
    // The reply to a HEAD has no body, and may be a gateway's, so a GET asks for the server's own words.
    const { httpStatus = 500 } = asFailure(error).details;
    if (httpStatus >= 500) throw error;
    const found = await objects.probe(name).catch(asFailure);
    if (typeof found === 'string') return 'gone';
    if (httpStatus === 400 && found instanceof Error && WITHOUT_ITS_KEY.includes(found.details.code ?? ''))
      return 'needsKey';
    throw found instanceof Error ? found : error;
  }
}

/** Whether the headers are of the listed version, and not of an object that has since replaced it. */
export const areOf = (version: Version, headers: Headers, date = version.modifiedAt): boolean =>
  etagIn(headers) === version.etag && isSameSecond(headers['last-modified'], date);

/** Like `lookAt`, but a version that was replaced is `gone` too. */
export async function lookAtListed(objects: BucketObjects, version: Moved): ReturnType<typeof lookAt> {
  const found = await lookAt(objects, version);
  return typeof found === 'string' || areOf(version, found) ? found : 'gone';
}

/** Like `lookAtListed`, but so is one that has left the tier. */
export async function lookOnTier(tier: string, objects: BucketObjects, version: Moved): ReturnType<typeof lookAt> {
  const found = await lookAtListed(objects, version);
  return typeof found === 'string' || classesIn(found).includes(tier) ? found : 'gone';
}
