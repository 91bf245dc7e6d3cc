/** One line of a server's `key=value` configuration: `notify_webhook:indexer endpoint=...`. */
export interface ConfigEntry {
  subsystem: string;
  /** `_` for the entry that has no name. */
  name: string;
  values: Record<string, string>;
  /** The server's variables that override its values, by name. */
  variables: Record<string, string>;
}

/** MinIO quotes a value that has spaces, and escapes nothing. RustFS quotes and escapes all. */
export type Quoting = 'plain' | 'escaped';

const PAIRS: Record<Quoting, RegExp> = {
  plain: /([a-z_0-9]+)=(?:"(.*?)"(?= |$)|(\S*))/g,
  escaped: /([a-z_0-9]+)="((?:[^"\\]|\\.)*)"/g,
};

function valuesIn(text: string, quoting: Quoting): Record<string, string> {
  const unescaped = (value: string): string => (quoting === 'escaped' ? value.replace(/\\(.)/g, '$1') : value);
  const pairs = [...text.matchAll(PAIRS[quoting])];
  return Object.fromEntries(pairs.map(([, key = '', quoted, bare = '']) => [key, unescaped(quoted ?? bare)]));
}

/** An entry that is turned off is a comment, and so is each variable, which stands before its entry. */
export function parseConfig(text: string, quoting: Quoting): ConfigEntry[] {
  const entries: ConfigEntry[] = [];
  let variables: Record<string, string> = {};
  for (const line of text.split('\n')) {
    const [, subsystem, name = '_', rest = ''] = /^(?:# )?([a-z][a-z_]*)(?::(\S+))?(?: (.*))?$/.exec(line) ?? [];
    if (subsystem) entries.push({ subsystem, name, values: valuesIn(rest, quoting), variables });
    const [, variable, value = ''] = /^# ([A-Z_][^=\s]*)=?(.*)/.exec(line) ?? [];
    variables = variable ? { ...variables, [variable]: value } : {};
  }
  return entries;
}
