require 'rails'
require 'active_record/railtie'
require 'rails/test_unit/railtie'

module Site
  # The least of a Rails application, to which run.sh adds the manual's files.
  class Application < Rails::Application
    config.load_defaults 6.1
    config.root = File.expand_path('..', __dir__)
    config.eager_load = false
    config.cache_classes = true
    config.active_record.schema_format = ENV.fetch('SCHEMA_FORMAT', 'ruby').to_sym
  end
end
