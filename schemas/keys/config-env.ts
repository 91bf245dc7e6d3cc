/** The one entry of the MinIO operator's root Secret: a file of variables. */
export const CONFIG_ENV = 'config.env';

const ASSIGNMENT = /^(?:export\s+)?(\w+)=(.*)$/s;

/** Reads it as MinIO does, and not as a shell or dotenv would: `#`, `$` and `\` in a value are only text. */
export function variablesIn(text: string): Map<string, string> {
  const variables = new Map<string, string>();
  for (const line of text.split('\n')) {
    const [, name, value = ''] = ASSIGNMENT.exec(line.trim()) ?? [];
    if (name) variables.set(name, value.replace(/^(["'])(.*)\1$/s, '$2'));
  }
  return variables;
}
