import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const foundation = ['schemas', 'failures', 'concurrency', 's3-documents'];
const source = [...foundation, 'functions', 'backends', 'engine', 'worker', 'cli'];

/** Lets `files` import only the named top folders. */
function mayImport(files, allowed, more = []) {
  const barred = [...source, 'test', 'examples', 'scripts'].filter((folder) => !allowed.includes(folder));
  const direction = {
    regex: `^(\\.\\./)+(${barred.join('|')})/`,
    message: `This folder may import only: ${allowed.join(', ')}.`,
  };
  return { files: [files], rules: { 'no-restricted-imports': ['error', { patterns: [direction, ...more] }] } };
}

const noInputOutput = {
  regex: '^(node:(?!crypto$)|undici|fastify|@kubernetes/|@grpc/)',
  message: 'compose() is pure: no I/O.',
};

export default defineConfig(
  { ignores: ['dist', '.tools'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    languageOptions: { globals: { process: 'readonly', console: 'readonly', URL: 'readonly' } },
    rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }] },
  },
  {
    files: source.map((folder) => `${folder}/**/*.ts`),
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
      'max-lines': ['error', 300],
    },
  },
  mayImport('schemas/**', ['schemas']),
  mayImport('functions/**', ['schemas', 'functions']),
  mayImport('functions/compose/**', ['schemas', 'functions'], [noInputOutput]),
  mayImport('concurrency/**', ['concurrency']),
  mayImport('failures/**', ['schemas', 'failures']),
  mayImport('s3-documents/**', ['schemas', 'failures', 's3-documents']),
  mayImport('backends/**', [...foundation, 'backends']),
  mayImport('engine/**', [...foundation, 'backends', 'engine']),
  mayImport('worker/**', [...foundation, 'backends', 'engine', 'worker']),
  mayImport('worker/driver/**', [...foundation, 'backends', 'engine', 'worker', 'functions']),
  mayImport('cli/**', source),
);
