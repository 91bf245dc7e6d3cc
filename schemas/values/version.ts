const STAGES = ['alpha', 'beta', 'rc', undefined];
const VERSION = /^(\d+)[-.](\d+)[-.](\d+)(?:-(alpha|beta|rc)\.(\d+))?$/;

function numbersIn(version: string): number[] {
  const [, major, minor, patch, stage, number = 0] = VERSION.exec(version) ?? [];
  return [major, minor, patch, STAGES.indexOf(stage), number].map(Number);
}

/** For versions such as 1.0.0-rc.3, or dates such as 2025-01-20. Any other text is neither before nor after. */
export function isBefore(version: string, other: string): boolean {
  const theirs = numbersIn(other);
  const differences = numbersIn(version).map((part, index) => part - (theirs[index] ?? 0));
  return (differences.find((difference) => difference !== 0) ?? 0) < 0;
}
