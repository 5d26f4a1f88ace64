require_relative '../config/environment'
require 'rails/test_help'

module ActiveSupport
  class TestCase
    parallelize(workers: 1)
    fixtures :all

    def sql(query)
      User.connection.exec_query(query).rows.flatten
    end

    def assert_refused(user, reason)
      assert_equal [reason], user.errors.details[:username].pluck(:error)
    end
  end
end
