/** What to log of an unexpected error. Its message is left out, because it can quote a Secret. */
export function whereThrown(error: unknown): { type: string; at: string[] } {
  const { name = 'Error', stack = '' } = error instanceof Error ? error : {};
  return { type: name, at: stack.split('\n').filter((line) => line.startsWith('    at ')) };
}
