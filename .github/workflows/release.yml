name: Release

on:
  workflow_dispatch:

permissions:
  contents: write # To push the tags
  id-token: write # For npm's trusted publishing and provenance

jobs:
  publish:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    environment: npm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: npm run check
      - run: npm test
      # This includes publint and attw on each tarball.
      - run: npm run test:install
      # npm takes provenance only from a package that names the repository that built it.
      - run: npm pkg set --workspaces --include-workspace-root repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
      - run: git config user.name github-actions && git config user.email github-actions@github.com
      - run: npm run release:publish
        env:
          NPM_CONFIG_PROVENANCE: "true"
      - run: git push --tags
