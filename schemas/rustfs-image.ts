export const DEFAULT_IMAGE = 'rustfs/rustfs:1.0.0';

const STAGES = ['alpha', 'beta', 'rc', undefined];
const VERSION = /:v?(\d+)\.(\d+)\.(\d+)(?:-(alpha|beta|rc)\.(\d+))?(?:-[a-z]+)?(?:@.*)?$/;
const OFFICIAL_LATEST = /(^|\/)rustfs\/rustfs(:latest)?$/;

function versionOf(image: string): number[] | undefined {
  const match = VERSION.exec(image);
  if (!match) return undefined;
  const [, major, minor, patch, stage, number = 0] = match;
  return [major, minor, patch, STAGES.indexOf(stage), number].map(Number);
}

/** Whether the tag of `image` is a version before that of `other`. A tag such as latest is before nothing. */
export function isOlder(image: string, other: string): boolean {
  const [ours, theirs] = [versionOf(image), versionOf(other)];
  if (!ours || !theirs) return false;
  const differences = ours.map((part, index) => part - (theirs[index] ?? 0));
  return (differences.find((difference) => difference !== 0) ?? 0) < 0;
}

/** Whether `image` is surely `version` or later. A build of someone's own may be of any age, and may bring its own settings. */
export function isFrom(image: string, version: string): boolean {
  return versionOf(image) ? !isOlder(image, version) : OFFICIAL_LATEST.test(image);
}
