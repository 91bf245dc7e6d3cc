import { XMLValidator } from 'fast-xml-parser';
import { isObject } from '../schemas/json.ts';
import { LifecycleDocument, type LifecycleRule } from '../schemas/lifecycle.ts';
import { LIMITS } from '../schemas/limits.ts';
import { formatProblems, validate } from '../schemas/validate.ts';
import { permanent } from '../failures/failure.ts';
import { checkDocumentSize, parseJsonText } from './json-text.ts';
import { fromS3Names } from './lifecycle.ts';
import { parseXml } from './xml.ts';

export const LIFECYCLE_ROOTS = ['LifecycleConfiguration', 'BucketLifecycleConfiguration'];

function parseXmlText(text: string, source: string): unknown {
  checkDocumentSize(text, source);
  const result = XMLValidator.validate(text);
  if (result !== true) {
    throw permanent(
      'InvalidDocument',
      `${source} is not valid XML at line ${result.err.line}, column ${result.err.col ?? 1}: ${result.err.msg}`,
    );
  }
  const content = parseXml(text, ...LIFECYCLE_ROOTS);
  if (content) return { Rule: [], ...content };
  throw permanent(
    'InvalidDocument',
    `${source} must be a <LifecycleConfiguration> with no DOCTYPE, within the limit of ${LIMITS.nesting} levels`,
  );
}

/** The rules in an S3 lifecycle document that a user wrote, as JSON or XML. */
export function readLifecycle(text: string, source: string): LifecycleRule[] {
  const document = fromS3Names(
    /^\s*</.test(text) ? parseXmlText(text.trimStart(), source) : parseJsonText(text, source),
  );
  // The AWS CLI prints this beside the rules. It is a header of the request, and no part of the document.
  if (isObject(document)) delete document.transitionDefaultMinimumObjectSize;
  const problems = validate(LifecycleDocument, document, ['document']);
  if (problems.length > 0) throw permanent('InvalidDocument', `${source}: ${formatProblems(problems)}`);
  return (document as { rules: LifecycleRule[] }).rules;
}
