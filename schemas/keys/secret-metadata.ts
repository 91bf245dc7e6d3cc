import { constrained, optional, textMap, type Check } from '../validation/builders.ts';
import { DNS_NAME, RESERVED_TAG_PREFIX } from '../fields.ts';
import { asList, defined, isObject, parseJson } from '../values/json.ts';
import { GROUP, type Metadata } from '../resource.ts';

export type SecretMetadata = Pick<Metadata, 'labels' | 'annotations'>;

/** A stored format. It names the labels and annotations that came from the spec, so that all others are left alone. */
const FROM_SPEC_ANNOTATION = `${GROUP}/from-spec`;
const FIELDS = ['labels', 'annotations'] as const;

const NAME = /^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;
const NAME_RULE = 'at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end';
const LONGEST_ANNOTATION = 4096;

function whatIsWrongWithKey(key: string): string | undefined {
  if (key.startsWith(RESERVED_TAG_PREFIX)) return `keys under ${RESERVED_TAG_PREFIX} are reserved: choose another`;
  const slash = key.indexOf('/');
  const hasGoodPrefix = slash < 0 || (slash <= 253 && DNS_NAME.test(key.slice(0, slash)));
  if (hasGoodPrefix && NAME.test(key.slice(slash + 1))) return undefined;
  return `Kubernetes refuses this key: after any prefix such as example.com/, use ${NAME_RULE}`;
}

function checkEntries(isValue: (value: string) => boolean, fix: string): Check<Record<string, string>> {
  return (entries) =>
    Object.entries(entries).flatMap(([key, value]) => {
      const message = whatIsWrongWithKey(key) ?? (isValue(value) ? undefined : fix);
      return message ? { path: [key], message } : [];
    });
}

export const secretMetadataFields = {
  labels: optional(
    constrained(
      textMap('Labels for it. Those that others add are left alone.', 32),
      checkEntries((value) => value === '' || NAME.test(value), `Kubernetes refuses this value: use ${NAME_RULE}`),
    ),
  ),
  annotations: optional(
    constrained(
      textMap('Annotations for it. Those that others add are left alone.', 32),
      checkEntries(
        (value) => Buffer.byteLength(value) <= LONGEST_ANNOTATION,
        `is past the limit of ${LONGEST_ANNOTATION} bytes: shorten it`,
      ),
    ),
  ),
};

const unlessEmpty = <T extends object>(map: T): T | undefined => (Object.keys(map).length > 0 ? map : undefined);

/** Leaves out empty labels or annotations, so that `{}` and none compare equal. */
export function secretMetadataIn({ labels = {}, annotations = {} }: SecretMetadata): SecretMetadata {
  return defined({ labels: unlessEmpty(labels), annotations: unlessEmpty(annotations) });
}

function select(metadata: SecretMetadata, fromSpec: boolean): SecretMetadata {
  const listed = parseJson(metadata.annotations?.[FROM_SPEC_ANNOTATION] ?? '');
  const [labels, annotations] = FIELDS.map((field) => {
    const keys = asList(isObject(listed) ? listed[field] : undefined);
    const entries = Object.entries(metadata[field] ?? {}).filter(([key]) => key !== FROM_SPEC_ANNOTATION);
    return Object.fromEntries(entries.filter(([key]) => keys.includes(key) === fromSpec));
  });
  return secretMetadataIn({ labels, annotations });
}

/** What a spec put on the Secret. */
export const metadataFromSpec = (metadata: SecretMetadata): SecretMetadata => select(metadata, true);

/** What others put on the Secret, with `wanted` in place of what a spec did. */
export function withMetadataFromSpec(metadata: SecretMetadata, wanted: SecretMetadata): SecretMetadata {
  const others = select(metadata, false);
  const [labels = [], annotations = []] = FIELDS.map((field) => Object.keys(wanted[field] ?? {}).sort());
  const list = labels.length + annotations.length > 0 && {
    [FROM_SPEC_ANNOTATION]: JSON.stringify({ labels, annotations }),
  };
  return {
    labels: unlessEmpty({ ...others.labels, ...wanted.labels }),
    annotations: unlessEmpty({ ...others.annotations, ...wanted.annotations, ...list }),
  };
}
