// What is left when a tool such as Flux has filled in `${...}` that was meant for us, or for the server.
import type { Path, Problem } from './builders.ts';
import { asList, isObject, type JsonObject } from '../values/json.ts';
import { namesIn } from '../keys/secret-template.ts';
import type { Metadata } from '../resource.ts';

const SUBSTITUTE_ANNOTATION = 'kustomize.toolkit.fluxcd.io/substitute';
export const NO_SUBSTITUTION = { [SUBSTITUTE_ANNOTATION]: 'disabled' };

const CAUSE = `The likely cause is substitution, such as Flux's postBuild: annotate what holds it with ${SUBSTITUTE_ANNOTATION}: disabled`;
const BUCKETS = 'arn:aws:s3:::';

/** Whether substitution is turned off for the object, so that it is as its author wrote it. */
export function isExempt({ annotations }: Partial<Metadata> = {}): boolean {
  return annotations?.[SUBSTITUTE_ANNOTATION] === 'disabled';
}

export function blankedTemplate(template: Record<string, string> = {}, path: Path): Problem[] {
  const texts = Object.values(template);
  if (texts.length === 0 || texts.some((text) => namesIn(text).length > 0)) return [];
  const message = texts.some((text) => text.includes('$${'))
    ? 'names no variable: "$${" becomes one only through substitution, such as Flux\'s postBuild. Without that, write "${"'
    : `names no variable, so nothing is filled in. ${CAUSE}`;
  return [{ path, message }];
}

function hasEmptySegment(resource: unknown): boolean {
  if (typeof resource !== 'string' || !resource.startsWith(BUCKETS)) return false;
  const segments = resource.slice(BUCKETS.length).split('/');
  // No bucket's name starts or ends so, except where a part of it is missing.
  return segments.includes('') || /^[-.]|[-.]$/.test(segments[0] ?? '');
}

export function blankedPolicy(policy: JsonObject, path: Path): Problem[] {
  const statements = asList(policy.Statement).filter(isObject);
  const found = statements
    .flatMap(({ Resource, NotResource }) => [...asList(Resource), ...asList(NotResource)])
    .find(hasEmptySegment);
  if (found === undefined) return [];
  return [{ path, message: `the resource ${JSON.stringify(found).slice(0, 200)} has an empty segment. ${CAUSE}` }];
}
