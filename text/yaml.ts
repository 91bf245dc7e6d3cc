import { dump } from 'js-yaml';

export function toYaml(...documents: unknown[]): string {
  return documents.map((document) => dump(document, { noRefs: true, lineWidth: -1, skipInvalid: true })).join('---\n');
}
