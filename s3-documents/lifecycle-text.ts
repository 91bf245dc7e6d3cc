import { isObject } from '../schemas/values/json.ts';
import { LifecycleDocument, type LifecycleRule } from '../schemas/kinds/bucket/lifecycle.ts';
import { formatProblems, validate } from '../schemas/validation/validate.ts';
import { permanent } from '../failures/failure.ts';
import { checkDocumentSize, parseJsonText } from './json-text.ts';
import { fromS3Names } from './lifecycle.ts';
import { XmlError, XmlReader } from './xml-reader.ts';

export const LIFECYCLE_ROOTS = ['LifecycleConfiguration', 'BucketLifecycleConfiguration'];

function parseXmlText(text: string, source: string): unknown {
  checkDocumentSize(text, source);
  try {
    return { Rule: [], ...new XmlReader(LIFECYCLE_ROOTS).write(text).end() };
  } catch (error) {
    throw error instanceof XmlError ? permanent('InvalidDocument', `${source} ${error.message}`) : error;
  }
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
