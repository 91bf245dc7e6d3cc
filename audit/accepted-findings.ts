import { namesStore } from '../offline/declarations.ts';
import type { Static } from '@sinclair/typebox';
import { CHECKS, FINDING_KINDS, type Finding } from './checks/findings.ts';
import { matches } from '../access/evaluate.ts';
import { constrained, list, object, oneOf, optional, text, type Problem } from '../schemas/validation/builders.ts';
import { isObject } from '../schemas/values/json.ts';
import { formatPath, validate } from '../schemas/validation/validate.ts';
import { displayName, readText } from '../offline/manifests/files.ts';
import { stopOnErrors } from '../offline/manifests/manifests.ts';
import { lineFinder, parseDocuments } from '../offline/manifests/yaml-documents.ts';
import { grouped } from '../schemas/values/maps.ts';

const DAY_MS = 86_400_000;
const MOST_ENTRIES = 100_000;

const isDay = (day: string): boolean => !Number.isNaN(Date.parse(day)) && new Date(day).toISOString().startsWith(day);

const Acceptance = constrained(
  object('A finding that is known.', {
    check: oneOf('Its check.', CHECKS),
    kind: optional(oneOf('Its kind. By default, any.', FINDING_KINDS)),
    name: text('Its name, in which * is any text.', { minLength: 1 }),
    store: optional(text('Its name, or namespace/name. By default, any.')),
    destination: optional(text('For replication, where to. By default, anywhere.')),
    until: optional(
      text('The last day on which it is accepted.', {
        pattern: '^\\d{4}-\\d\\d-\\d\\d$',
        hint: 'write a day, such as 2030-01-31',
      }),
    ),
    reason: optional(text('For people.')),
    message: optional(text('As in the output of audit. With one, the name is no pattern.')),
  }),
  { field: 'until', message: 'there is no such day', holds: ({ until }) => until === undefined || isDay(until) },
);
const Acceptances = optional(list('Each accepts what it matches.', Acceptance, MOST_ENTRIES));
const File = object('Findings that are known.', { findings: Acceptances, accepted: Acceptances });

export type StoreFinding = Finding & { store: string };
type Acceptance = Static<typeof Acceptance> & { place: () => string };

/** What the output of audit has besides its findings. */
const IGNORED_FIELDS = ['notes', 'errors'];

export async function readAccepted(path: string): Promise<Acceptance[]> {
  const [file, content] = [displayName(path), await readText(path)];
  let lineOf: ReturnType<typeof lineFinder> | undefined;
  const placeOf = (at: Problem['path']): string => `${file}:${(lineOf ??= lineFinder(content))(at)}`;
  const [errors, entries]: [string[], Acceptance[]] = [[], []];
  for (const [index, document] of parseDocuments(content, file).entries()) {
    if (document === undefined || document === null) continue;
    if (!isObject(document)) {
      errors.push(`${placeOf([index])}: put the entries in a list under "findings:"`);
      continue;
    }
    const fields = Object.fromEntries(Object.entries(document).filter(([name]) => !IGNORED_FIELDS.includes(name)));
    const problems = validate(File, fields);
    for (const { path: at, message } of problems)
      errors.push(`${placeOf([index, ...at])}: ${formatPath(at)}: ${message}`);
    for (const [field, listed] of problems.length > 0 ? [] : Object.entries(fields as Static<typeof File>))
      for (const [position, entry] of listed.entries())
        entries.push({ ...entry, place: () => placeOf([index, field, position]) });
  }
  stopOnErrors(errors);
  return entries;
}

/** An entry with a message came from audit itself, and has a name as it is on the server. */
const isPattern = ({ name, message }: Acceptance): boolean => message === undefined && /[*?]/.test(name);

function isAbout(entry: Acceptance, { check, kind, name, store, destination }: StoreFinding): boolean {
  const agrees = (wanted: string | undefined, found: string | undefined): boolean =>
    wanted === undefined || wanted === found;
  return (
    entry.check === check &&
    agrees(entry.kind, kind) &&
    (!entry.store || namesStore(entry.store, store)) &&
    agrees(entry.destination, destination) &&
    (isPattern(entry) ? matches(entry.name, name) : entry.name === name)
  );
}

/** `notes` names the entries that accept nothing. `skipped`: the stores that were not audited. */
export function setAside(
  all: StoreFinding[],
  entries: Acceptance[],
  skipped: string[],
  now: Date,
): { findings: StoreFinding[]; accepted: StoreFinding[]; notes: string[] } {
  const hasRunOut = ({ until }: Acceptance): boolean =>
    until !== undefined && Date.parse(until) + DAY_MS <= now.getTime();
  const patterns = entries.filter(isPattern);
  const byName = grouped(entries.map((entry) => [entry.name, entry]));
  const used = new Set<Acceptance>();
  const [findings, accepted]: [StoreFinding[], StoreFinding[]] = [[], []];
  for (const finding of all) {
    const about = [...(byName.get(finding.name) ?? []), ...patterns].filter((entry) => isAbout(entry, finding));
    for (const entry of about) used.add(entry);
    (about.some((entry) => !hasRunOut(entry)) ? accepted : findings).push(finding);
  }
  const notes = entries.flatMap((entry) => {
    const what = (): string => `${entry.place()}: ${entry.check} of ${entry.name}`;
    if (used.has(entry)) return hasRunOut(entry) ? `${what()} was accepted only until ${entry.until}` : [];
    return skipped.some((store) => namesStore(entry.store ?? '', store))
      ? []
      : `${what()} was not found: remove the entry`;
  });
  return { findings, accepted, notes };
}
