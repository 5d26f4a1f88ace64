AllCops:
  TargetRubyVersion: 3.1
  NewCops: enable
  SuggestExtensions: false

# Rails's own generators write neither kind of comment.
Style/Documentation:
  Enabled: false
Style/FrozenStringLiteralComment:
  Enabled: false

# A test types one as a name.
Style/FormatStringToken:
  Enabled: false

# An anonymous block argument needs a newer Ruby than Rails 6.1 does.
Naming/BlockForwarding:
  Enabled: false
