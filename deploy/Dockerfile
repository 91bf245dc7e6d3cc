# From the repository's root: docker build -f deploy/Dockerfile -t tenantry:0.1.0 .
FROM docker.io/library/node:22-slim AS build
WORKDIR /app
COPY package.json package-lock.json tsconfig.json ./
RUN npm ci --include=dev --ignore-scripts
COPY schemas schemas
COPY functions functions
COPY failures failures
COPY concurrency concurrency
COPY s3-documents s3-documents
COPY backends backends
COPY engine engine
COPY worker worker
COPY cli cli
RUN npm run build
RUN npm prune --omit=dev --ignore-scripts

FROM docker.io/library/node:22-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
# A number, so that runAsNonRoot can check it. Nothing is written, so any other id works too.
USER 65532:65532
ENTRYPOINT ["node", "dist/cli/main.js"]
# Crossplane starts a function's image without arguments.
CMD ["function"]
