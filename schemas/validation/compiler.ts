import type { TSchema } from '@sinclair/typebox';
import { _, Ajv, type CodeKeywordDefinition, type ValidateFunction } from 'ajv';
import { brokenRules } from './broken-rules.ts';

/** Gives one error, with all that the rules found as `params.problems`. */
const RULES: CodeKeywordDefinition = {
  keyword: 'rules',
  post: true,
  error: { message: 'is not valid', params: ({ params }) => _`{problems: ${params.problems}}` },
  code(context) {
    const { gen, schemaValue, data } = context;
    const find = gen.scopeValue('keyword', { ref: brokenRules, code: _`brokenRules` });
    const problems = gen.const('problems', _`${find}(${schemaValue}, ${data})`);
    context.setParams({ problems });
    context.fail(problems);
  },
};

/** With `source`, each validator keeps its code, for the build to write out. */
export function newCompiler(allErrors: boolean, source = false): Ajv {
  const code = { optimize: false, source };
  const ajv = new Ajv({ allErrors, verbose: true, strict: false, meta: false, validateSchema: false, code });
  return ajv.addKeyword(RULES);
}

const [thorough, quick] = [newCompiler(true), newCompiler(false)];

export function validatorFor(schema: TSchema, allErrors: boolean): ValidateFunction {
  return (allErrors ? thorough : quick).compile(schema);
}
