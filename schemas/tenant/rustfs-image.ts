import { isBefore } from '../values/version.ts';

export const DEFAULT_IMAGE = 'rustfs/rustfs:1.0.1';

const TAG = /:v?(\d+\.\d+\.\d+(?:-(?:alpha|beta|rc)\.\d+)?)(?:-[a-z]+)?(?:@.*)?$/;
const OFFICIAL_LATEST = /(^|\/)rustfs\/rustfs(:latest)?$/;

const versionOf = (image: string): string => TAG.exec(image)?.[1] ?? '';

/** Whether the tag of `image` is a version before that of `other`. A tag such as latest is before nothing. */
export function isOlder(image: string, other: string): boolean {
  return isBefore(versionOf(image), versionOf(other));
}

/** Whether `image` is surely `version` or later. A build of someone's own may be of any age, and may bring its own settings. */
export function isFrom(image: string, version: string): boolean {
  return versionOf(image) ? !isOlder(image, version) : OFFICIAL_LATEST.test(image);
}
