import type { TestedReleases } from './contract/capabilities.ts';

/** Undefined for a build that names none, such as one from a commit. */
export function releaseIn(version: string, { pattern }: TestedReleases): string | undefined {
  return pattern.exec(version)?.[1];
}
