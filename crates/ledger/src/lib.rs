//! The result of every npuscope command: artifacts, facts with their evidence, checks and findings.
