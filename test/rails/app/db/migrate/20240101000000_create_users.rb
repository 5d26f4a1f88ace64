# The foreign key keeps any role but a superuser from disabling the triggers.
class CreateUsers < ActiveRecord::Migration[6.1]
  def change
    create_table :users do |t|
      t.string :username, null: false, limit: 30
      t.string :email, index: { unique: true }
      t.references :sponsor, foreign_key: { to_table: :users }
      t.index 'lower(username)', unique: true
    end

    # As a data migration might, long before there is an extension.
    up_only { connection.disable_referential_integrity { execute 'DELETE FROM users' } }
  end
end
